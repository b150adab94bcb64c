#pragma once

#include <stdexcept>
#include <string>

#include <zlib.h>

namespace stepwell::test {

/// The values are zlib's `windowBits`.
enum class Compression { gzip = 31, zlib = 15, raw_deflate = -15 };

inline std::string compress_text(std::string text, Compression format = Compression::gzip) {
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, static_cast<int>(format), 8, Z_DEFAULT_STRATEGY);
  std::string output(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = output.size();
  const int status = deflate(&stream, Z_FINISH);
  output.resize(stream.total_out);
  deflateEnd(&stream);
  if (status != Z_STREAM_END) throw std::runtime_error("deflate failed");
  return output;
}

}  // namespace stepwell::test
