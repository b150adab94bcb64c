// The floor: the benchmark's agent as a bare Asio, Beast and SQLite loop, with no types, limits, owners or recovery. It
// waits for the disk as often as Stepwell does (once to start a run, and once a turn), at synchronous=FULL with group
// commit. It prints the turns that it made.
//
//   bench_floor PORT STORE RUNS CONCURRENCY
#include <condition_variable>
#include <format>
#include <mutex>
#include <print>
#include <string>
#include <thread>
#include <vector>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <rapidjson/document.h>
#include <rapidjson/pointer.h>
#include <rapidjson/writer.h>
#include <sqlite3.h>

#include "page.hpp"

namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;

struct Write {
  std::int64_t run = 0;
  std::int64_t seq = 0;
  std::vector<std::string> rows;
  asio::steady_timer done;
};

class Journal {
 public:
  Journal(asio::io_context& context, const char* file) : context_(context) {
    check_result(sqlite3_open(file, &db_) == SQLITE_OK);
    execute(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events (run, seq, data);"
        "CREATE UNIQUE INDEX events_by_run ON events (run, seq)");
    check_result(sqlite3_prepare_v2(db_, "INSERT INTO events VALUES (?, ?, ?)", -1, &insert_, nullptr) == SQLITE_OK);
    thread_ = std::jthread([this](const std::stop_token& stop) { run_writer_loop(stop); });
  }

  asio::awaitable<void> commit(Write& write) {
    {
      const std::lock_guard lock(mutex_);
      queue_.push_back(&write);
    }
    queued_.notify_one();
    boost::system::error_code cancellation;
    co_await write.done.async_wait(asio::redirect_error(asio::use_awaitable, cancellation));
    write.rows.clear();
  }

 private:
  void check_result(bool ok) const {
    if (!ok) throw std::runtime_error(sqlite3_errmsg(db_));
  }
  void execute(const char* sql) { check_result(sqlite3_exec(db_, sql, nullptr, nullptr, nullptr) == SQLITE_OK); }

  void run_writer_loop(const std::stop_token& stop) {
    while (true) {
      std::unique_lock lock(mutex_);
      if (!queued_.wait(lock, stop, [this] { return !queue_.empty(); })) return;
      std::vector<Write*> group = std::exchange(queue_, {});
      lock.unlock();

      execute("BEGIN IMMEDIATE");
      for (Write* write : group) {
        for (const std::string& row : write->rows) {
          sqlite3_bind_int64(insert_, 1, write->run);
          sqlite3_bind_int64(insert_, 2, write->seq++);
          sqlite3_bind_text64(insert_, 3, row.data(), row.size(), SQLITE_STATIC, SQLITE_UTF8);
          check_result(sqlite3_step(insert_) == SQLITE_DONE);
          sqlite3_reset(insert_);
        }
      }
      execute("COMMIT");
      asio::post(context_, [group = std::move(group)] {
        for (Write* write : group) write->done.cancel();
      });
    }
  }

  asio::io_context& context_;
  sqlite3* db_ = nullptr;
  sqlite3_stmt* insert_ = nullptr;
  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::vector<Write*> queue_;
  std::jthread thread_;
};

std::string serialize_json(const rapidjson::Value& value) {
  rapidjson::StringBuffer text;
  rapidjson::Writer writer(text);
  value.Accept(writer);
  return {text.GetString(), text.GetSize()};
}

/// Adds the reply's message to `rows`, and the tool's result if the reply calls it; returns whether it does.
bool parse_reply(const std::string& body, std::vector<std::string>& rows) {
  static const rapidjson::Pointer message("/choices/0/message");
  static const rapidjson::Pointer call_id("/choices/0/message/tool_calls/0/id");
  rapidjson::Document reply;
  reply.Parse(body.c_str());
  rows.push_back(serialize_json(*message.Get(reply)));
  const rapidjson::Value* id = call_id.Get(reply);
  if (id == nullptr) return false;
  rows.push_back(
      std::format(R"({{"role":"tool","tool_call_id":{},"content":"{}"}})", serialize_json(*id), bench::make_page(0)));
  return true;
}

struct Job {
  asio::ip::tcp::endpoint mock;
  std::int64_t remaining_runs = 0;
  std::int64_t next_run = 0;
  std::int64_t turns = 0;
};

asio::awaitable<void> run_agents(asio::io_context& context, Journal& journal, Job& job) {
  asio::ip::tcp::socket socket(context);
  co_await socket.async_connect(job.mock, asio::use_awaitable);
  socket.set_option(asio::ip::tcp::no_delay(true));
  boost::beast::flat_buffer buffer;
  http::request<http::string_body> request(http::verb::post, "/v1/chat/completions", 11);
  request.set(http::field::host, "127.0.0.1");

  while (job.remaining_runs-- > 0) {
    std::string messages = R"({"role":"user","content":"Read every page."})";
    Write write{job.next_run++, 0, {messages}, asio::steady_timer(context, asio::steady_timer::time_point::max())};
    co_await journal.commit(write);
    for (bool has_tool_call = true; has_tool_call; ++job.turns) {
      request.body().assign(R"({"model":"mock","messages":[)").append(messages).append("]}");
      request.prepare_payload();
      co_await http::async_write(socket, request, asio::use_awaitable);
      http::response<http::string_body> response;
      co_await http::async_read(socket, buffer, response, asio::use_awaitable);
      has_tool_call = parse_reply(response.body(), write.rows);
      for (const std::string& row : write.rows) messages.append(",").append(row);
      co_await journal.commit(write);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return std::print(stderr, "usage: bench_floor PORT STORE RUNS CONCURRENCY\n"), 2;
  asio::io_context context(1);
  Journal journal(context, argv[2]);
  Job job{{asio::ip::address_v4::loopback(), static_cast<std::uint16_t>(std::stoi(argv[1]))}, std::stoll(argv[3])};
  for (int i = 0; i < std::stoi(argv[4]); ++i) {
    asio::co_spawn(context, run_agents(context, journal, job), [](const std::exception_ptr& error) {
      if (error) std::rethrow_exception(error);
    });
  }
  context.run();
  std::print("{}\n", job.turns);
}
