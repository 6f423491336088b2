# Sends concurrent duplicates through everyday scenarios, without and with idem. Needs no server.
need demo
configure demo -DIDEM_ONLY=examples/demo
compile idem_demo
"$build/examples/demo/idem_demo" "$@"
