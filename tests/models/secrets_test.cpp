#include <format>

#include <stepwell/models/secrets.hpp>

#include "support/matchers.hpp"

namespace stepwell::test {
namespace {

std::string redact_secret(std::string_view secret, std::string text) {
  models::SecretMatcher(secret).redact(text);
  return text;
}

TEST_CASE("words, phrases, numbers and placeholders have low entropy") {
  const std::string value =
      GENERATE(as<std::string>(), "anything", "password", "not-needed", "lm-studio", "2027", "sk-1234", "token-abc123",
               "sk-no-key-required", "your-api-key-here", "YOUR_API_KEY_HERE", "MySecretPassword", "password1234",
               "your-openai-api-key-here", "Invoice-2027", "конфигурация", "internationalization",
               "sk-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx", "2027-01-31 10:00", "1234567890123456", "production-eu-west-1",
               "Überraschungsei");
  CAPTURE(value);
  CHECK_FALSE(models::is_high_entropy(value));
}

TEST_CASE("generated keys have high entropy") {
  const std::string value =
      GENERATE(as<std::string>(), "sk-planted-1234", "sk-Ug5cXe1oVa0iTk7wNr3z", "9f86d081884c7d65", "xK9#mQ2$pLw!",
               "123e4567-e89b-12d3-a456-426614174000", "qzkxwvbnrtpljhgf", "aUeKoPiRaTuLeMoS", "tok_a8f3k2m9x7",
               "postgres://app:swordfish@db.internal/app", "839201748392017465019283");
  CAPTURE(value);
  CHECK(models::is_high_entropy(value));
}

TEST_CASE("long or varied passwords have high entropy") {
  const std::string value =
      GENERATE(as<std::string>(), "MyCompanyPassword2027!", "correct-horse-battery-staple",
               "correct horse battery staple", "Summertime27!", "CompanyPassword27", "правильная лошадь батарейка");
  CAPTURE(value);
  CHECK(models::is_high_entropy(value));
}

TEST_CASE("a low-entropy secret matches only as a whole token") {
  for (const char* text : {"2027-01-31", "9202714", "12027.5", "2027.5", "1.2027", "31/01/2027", "INV-2027", "v2027",
                           "id_2027", "10:2027", "1,2027", "é2027", "2027é"}) {
    CHECK(redact_secret("2027", text) == text);
  }
  for (const std::string pattern : {"***", "PIN ***.", "pin=***&a", "\"***\"", "/pin/***/x", "ann:***@host",
                                    "ann,***,x", "a\\n***", "pin%3D***", "“***”"}) {
    CHECK(redact_secret("2027", std::string(pattern).replace(pattern.find("***"), 3, "2027")) == pattern);
  }
  CHECK(redact_secret("x", "x y") == "x y");
}

TEST_CASE("a high-entropy secret matches as a substring, in each encoding") {
  for (const std::string encoding :
       {R"(Zq7v/Kx2 m"W&j9Rt4)", R"(Zq7v/Kx2 m\"W&j9Rt4)", R"(Zq7v\/Kx2 m\"W&j9Rt4)", R"(Zq7v/Kx2 m\\\"W&j9Rt4)",
        R"(Zq7v/Kx2 m\"W\u0026j9Rt4)", "Zq7v%2FKx2%20m%22W%26j9Rt4", "Zq7v%2fKx2+m%22W%26j9Rt4",
        "Zq7v/Kx2%20m%22W%26j9Rt4"}) {
    CHECK(redact_secret(R"(Zq7v/Kx2 m"W&j9Rt4)", std::format("a{0}b{0}", encoding)) == "a***b***");
  }
}

}  // namespace
}  // namespace stepwell::test
