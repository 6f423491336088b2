// One like, or one vote, for each user and post.

#include <idem/idem.hpp>

#include "demo.hpp"

demo::Counts demo::like() {
  Effect like_count;

  at_once(12, [&](int) { like_count.happen(); });
  const int without = like_count.take_count();

  idem::MemoryStore store;
  const idem::DedupKey likes{store, "likes"};
  const int post_id = 42;

  at_once(12, [&](int tap) {
    const int user_id = tap % 3;
    if (likes.insert({post_id, user_id})) like_count.happen();
  });
  return {without, like_count.take_count()};
}
