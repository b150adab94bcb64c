#include "http/handlers/static_files.hpp"

#include <algorithm>

#include <stepwell/base/text.hpp>

#include "common/embedded_assets.hpp"

namespace stepwell::app::service {
namespace {

constexpr const char* content_security_policy =
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "object-src 'none'";

const Asset* find_asset(std::string_view name) {
  const auto found = std::ranges::find(get_assets(), name, &Asset::name);
  return found == get_assets().end() ? nullptr : &*found;
}

const char* get_content_type(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".svg")) return "image/svg+xml";
  return name.ends_with(".json") ? "application/json" : "text/plain; charset=utf-8";
}

std::optional<Response> find_inspector_file(std::string_view name) {
  const Asset* asset = find_asset(name);
  if (asset == nullptr) return std::nullopt;
  return Response{
      .content_type = get_content_type(name),
      .body = std::string(asset->text),
      .headers = {{"Content-Security-Policy", content_security_policy}, {"Referrer-Policy", "no-referrer"}}};
}

}  // namespace

std::string_view get_openapi_text() { return find_asset("openapi.json")->text; }

bool is_health_path(const Request& request) { return request.path.size() == 1 && request.path[0] == "health"; }

std::optional<Response> find_public_resource(const Request& request) {
  const std::vector<std::string>& path = request.path;
  if (path.empty()) return find_inspector_file("inspector/index.html");
  if (is_health_path(request)) return Response{.body = R"({"status":"ok"})"};
  if (path.size() == 1 && path[0] == "openapi.json") return Response{.body = std::string(get_openapi_text())};
  if (path[0] != "inspector") return std::nullopt;
  return find_inspector_file(join_strings(path, "/"));
}

}  // namespace stepwell::app::service
