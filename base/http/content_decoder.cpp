#include "http/content_decoder.hpp"

#include <algorithm>
#include <cctype>
#include <format>
#include <new>
#include <ranges>
#include <string>

#include <strings.h>
#include <zlib.h>

#include <stepwell/base/encoding.hpp>
#include <stepwell/base/text.hpp>

namespace stepwell::http {
namespace {

constexpr std::size_t max_codings = 4;

std::unexpected<Failure> make_coding_failure(std::string message, Failure::Kind kind = Failure::Kind::broken) {
  return std::unexpected(Failure{.kind = kind, .sent = true, .message = std::move(message)});
}

bool is_supported_compression(std::string_view coding) {
  return coding == "gzip" || coding == "x-gzip" || coding == "deflate";
}

/// Whether `coding` leaves the body unchanged. Misconfigured servers send `none`, or the name of a charset.
bool is_identity_coding(std::string_view coding) {
  constexpr std::string_view identity_codings[] = {"", "identity", "chunked", "none", "binary", "7bit", "8bit"};
  return std::ranges::contains(identity_codings, coding) ||
         (!is_supported_compression(coding) && is_supported_encoding(coding));
}

/// Returns the codings in lower case, in the order in which the server applied them.
std::vector<std::string> list_codings(const Headers& headers) {
  std::vector<std::string> codings;
  for (const char* header_name : {"Content-Encoding", "Transfer-Encoding"}) {
    for (const auto& [name, value] : headers) {
      if (strcasecmp(name.c_str(), header_name) != 0) continue;
      for (const auto item : std::views::split(value, ',')) {
        std::string coding(trim(std::string_view(item)));
        for (char& c : coding) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
        if (!is_identity_coding(coding)) codings.push_back(std::move(coding));
      }
    }
  }
  return codings;
}

}  // namespace

struct ContentDecoder::Stage {
  explicit Stage(std::string name) : coding(std::move(name)) {}
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage() {
    if (is_started) inflateEnd(&stream);
  }

  /// `deflate` means the zlib format, but some servers omit its wrapper (RFC 9110, 8.4.1.2). The low four bits of a
  /// zlib stream's first byte are 8. In raw data they would start a stored block with non-zero padding.
  void start(unsigned char first_byte) {
    int window_bits = MAX_WBITS + 16;
    if (coding == "deflate") window_bits = (first_byte & 0x0F) == Z_DEFLATED ? MAX_WBITS : -MAX_WBITS;
    if (inflateInit2(&stream, window_bits) != Z_OK) throw std::bad_alloc();
    is_started = true;
  }

  std::string coding;
  z_stream stream{};
  bool is_started = false;
  bool is_complete = false;
  std::size_t output_bytes = 0;
};

ContentDecoder::ContentDecoder(const Headers& headers, std::size_t max_bytes, Sink sink)
    : max_bytes_(max_bytes), sink_(std::move(sink)) {
  for (const std::string& coding : list_codings(headers) | std::views::reverse) {
    if (!is_supported_compression(coding)) {
      header_status_ = make_coding_failure(
          std::format("has the unsupported Content-Encoding {}; only gzip and deflate are decoded", quote(coding)));
    } else if (stages_.size() == max_codings) {
      header_status_ = make_coding_failure(std::format("has more than {} values of Content-Encoding", max_codings));
    } else {
      stages_.push_back(std::make_unique<Stage>(coding));
    }
  }
}

ContentDecoder::~ContentDecoder() = default;

ContentDecoder::Status ContentDecoder::write(std::string_view bytes) {
  return header_status_ ? write_stage(0, bytes) : header_status_;
}

ContentDecoder::Status ContentDecoder::write_stage(std::size_t index, std::string_view bytes) {
  if (bytes.empty()) return {};
  if (index == stages_.size()) {
    sink_(bytes);
    return {};
  }
  Stage& stage = *stages_[index];
  if (!stage.is_started) stage.start(static_cast<unsigned char>(bytes.front()));
  z_stream& stream = stage.stream;
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = static_cast<uInt>(bytes.size());
  do {
    // A gzip body may be a series of members (RFC 1952, 2.2).
    if (stage.is_complete) inflateReset(&stream);
    char block[1 << 14];
    stream.next_out = reinterpret_cast<Bytef*>(block);
    stream.avail_out = sizeof block;
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      return make_coding_failure(
          std::format("has invalid {} data: {}", stage.coding, stream.msg != nullptr ? stream.msg : zError(status)));
    }
    stage.is_complete = status == Z_STREAM_END;
    const std::string_view output(block, sizeof block - stream.avail_out);
    stage.output_bytes += output.size();
    if (stage.output_bytes > max_bytes_) {
      return make_coding_failure(std::format("is over {} bytes when decompressed", max_bytes_),
                                 Failure::Kind::too_large);
    }
    if (Status written = write_stage(index + 1, output); !written) return written;
  } while (stream.avail_in > 0 || (stream.avail_out == 0 && !stage.is_complete));
  return {};
}

ContentDecoder::Status ContentDecoder::finish() const {
  for (const auto& stage : stages_) {
    if (stage->is_started && !stage->is_complete) {
      return make_coding_failure(std::format("has truncated {} data", stage->coding));
    }
  }
  return {};
}

}  // namespace stepwell::http
