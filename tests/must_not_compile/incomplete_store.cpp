#include <idem/policies/dedup_key.hpp>

struct Backend {
  std::optional<idem::Entry> get(std::string_view key);
#ifdef COMPLETE
  idem::PutResult put_if(std::string_view key, idem::Version expected, std::string_view value,
                         idem::Duration ttl);
#else
  bool put_if(std::string_view key, idem::Version expected, std::string_view value);
#endif
};

void use(Backend& backend) { const idem::DedupKey likes{backend, "likes"}; }
