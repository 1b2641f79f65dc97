#pragma once

// The library is built with hidden visibility; this marks what it exports.
#ifdef HALFPIXEL_BUILDING_DLL
#define HALFPIXEL_API __declspec(dllexport)
#elif defined(__GNUC__)
#define HALFPIXEL_API __attribute__((visibility("default")))
#else
#define HALFPIXEL_API
#endif
