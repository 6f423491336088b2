// A request quotes the version that it saw. The first copy changes the version, so the others conflict.

#include <atomic>
#include <string>

#include <idem/idem.hpp>

#include "demo.hpp"

demo::Counts demo::stock_deduction() {
  std::atomic<int> bare_stock{100};
  at_once(8, [&](int) { --bare_stock; });

  idem::MemoryStore store;
  const idem::VersionedUpdate stock{store, "stock", idem::of<int>};
  stock.create("sku-1", 100);
  const auto seen = stock.read("sku-1").value();
  const std::string form_field = seen.version.str();

  at_once(8, [&](int) {
    const int left = stock.read("sku-1")->value;
    const auto result = stock.update_if("sku-1", idem::Version::parse(form_field), left - 1);
    return result ? "saved" : "the stock has changed; look again";
  });
  return {100 - bare_stock, 100 - stock.read("sku-1")->value};
}
