// g++ 12 would free this lambda's copy of `body` twice, so it must not compile there.

#include <string>

#include <idem/asio.hpp>
#include <idem/policies/request_id_registry.hpp>

boost::asio::awaitable<int> charge(const std::string& body);

boost::asio::awaitable<int> pay(const idem::RequestIdRegistry<>& payments, std::string body) {
  co_return (co_await idem::co_run(payments, "key", [body] { return charge(body); })).value();
}
