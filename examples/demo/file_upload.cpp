// The same bytes arrive under two names. Their SHA-256 is the key, so they are stored once.

#include <array>
#include <chrono>
#include <sstream>
#include <string>

#include <idem/content_key.hpp>
#include <idem/idem.hpp>

#include "demo.hpp"

demo::Counts demo::file_upload() {
  using namespace std::chrono_literals;
  Effect copies;
  const std::array names{"report.pdf", "report (1).pdf"};
  const std::string bytes(100'000, 'x');
  const auto save = [&](int upload) {
    copies.happen();
    return fmt::format("/files/{}", names.at(static_cast<std::size_t>(upload)));
  };

  at_once(2, save);
  const int without = copies.take_count();

  idem::MemoryStore store;
  const idem::RequestIdRegistry uploads{store, "uploads", {.retention = idem::forever, .wait = 5s}};

  at_once(2, [&](int upload) {
    std::istringstream content{bytes};  // or idem::file_key(path)
    return uploads.run({"user-7", idem::content_key(content)}, [&] { return save(upload); }).value();
  });
  return {without, copies.take_count()};
}
