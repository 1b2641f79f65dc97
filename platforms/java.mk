# Java and Kotlin: on this machine's JVM, and as an AAR for Android. See docs/java.md.

# The NDK that is named, or else the last in Android's SDK.
NDK ?= $(or $(ANDROID_NDK_HOME),$(ANDROID_NDK_ROOT),$(lastword $(sort $(wildcard $(or $(ANDROID_HOME),$(HOME)/Android/Sdk)/ndk/*))))

.PHONY: java test-java android

java:
	@scripts/install-packages build java
	$(CONFIGURE) -DHALFPIXEL_JAVA=ON
	cmake --build --preset release --target halfpixel_jni
	cmake --install $(BUILD) --component java --prefix build/java --strip >/dev/null

test-java: java demo-files
	@scripts/install-packages java-test cross
	@scripts/install-requirements $(VENV) module test
	$(PYTHON) -m pytest tests/java/java_suite.py tests/java/android_suite.py $(ARGS)

test-all: test-java

android:
	@if [ ! -f "$(NDK)/build/cmake/android.toolchain.cmake" ]; then \
		echo "No Android NDK was found$(if $(NDK), in $(NDK)). Install r27 or later, with Android Studio's SDK Manager" >&2; \
		echo "or from https://developer.android.com/ndk/downloads, and then run: make android NDK=FOLDER" >&2; exit 1; fi
	@scripts/install-packages build java venv
	ANDROID_NDK_HOME="$(NDK)" cmake --preset android --log-level=WARNING -DHALFPIXEL_WERROR=$(WERROR)
	cmake --build build/android --target halfpixel_jni
	cmake --install build/android --component java --prefix build/android/parts --strip >/dev/null
	python3 java/android/make_aar.py build/android/parts build/android/halfpixel.aar
