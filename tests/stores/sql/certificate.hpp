#pragma once

#include <string>

#include "support/process.hpp"

namespace idem::test {

/// A self-signed certificate for 127.0.0.1, which a server can read.
struct Certificate {
  Certificate() {
    run_checked({find_program("openssl", "openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                 "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", file},
                {.user = "nobody"});
  }

  TempFolder folder{"nobody"};
  std::string key = folder / "key.pem";
  std::string file = folder / "certificate.pem";
};

}  // namespace idem::test
