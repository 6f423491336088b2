# Starts the example shop on http://127.0.0.1:8080. Takes --store <file or URL>, --port <n> and --pause <ms>.
need shop
configure shop -DIDEM_ONLY=examples/shop
compile idem_shop
exec "$build/examples/shop/idem_shop" --store "$build/shop.db" "$@"
