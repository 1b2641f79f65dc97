# The releases that cmake/Fetch.cmake downloads. -DHALFPIXEL_PINS=FILE names another such list, as of a mirror's copies.
#
# Each has its package's name in Dependencies.cmake, its address, its SHA-256, and where its headers and licence lie.
halfpixel_pin(FmtHeaders https://github.com/fmtlib/fmt/archive/12.2.0.tar.gz
  8b852bb5aa6e7d8564f9e81394055395dd1d1936d38dfd3a17792a02bebd7af0 include LICENSE)
halfpixel_pin(Highway https://github.com/google/highway/archive/refs/tags/1.4.0.tar.gz
  e72241ac9524bb653ae52ced768b508045d4438726a303f10181a38f764a453c . LICENSE)
halfpixel_pin(Protozero https://github.com/mapbox/protozero/archive/refs/tags/v1.7.1.tar.gz
  27e0017d5b3ba06d646a3ec6391d5ccc8500db821be480aefd2e4ddc3de5ff99 include LICENSE.md)
halfpixel_pin(FlatBuffers https://github.com/google/flatbuffers/archive/v25.12.19.tar.gz
  f81c3162b1046fe8b84b9a0dbdd383e24fdbcf88583b9cb6028f90d04d90696a include LICENSE)
halfpixel_pin(TomlPlusPlus https://github.com/marzer/tomlplusplus/archive/refs/tags/v3.3.0.tar.gz
  fc1a5eb410f3c67e90e5ad1264a1386d020067cfb01b633cc8c0441789aa6cf2 include LICENSE)
halfpixel_pin(NlohmannJson https://github.com/nlohmann/json/archive/v3.12.0.tar.gz
  4b92eb0c06d10683f7447ce9406cb97cd4b453be18d7279320f7b2f025c10187 include LICENSE.MIT)
halfpixel_pin(XxHash https://github.com/Cyan4973/xxHash/archive/v0.8.3.tar.gz
  aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80 . LICENSE)
