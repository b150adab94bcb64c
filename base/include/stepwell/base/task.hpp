#pragma once

#include <utility>

#include <boost/asio/awaitable.hpp>

namespace stepwell {

template <class T = void>
using Task = boost::asio::awaitable<T>;

using Executor = boost::asio::any_io_executor;

}  // namespace stepwell
