# Runs the store tests again on conda-forge's MySQL 9, Redis 8 and Valkey 9. Needs micromamba.
need test
configure test "$@"
compile label_servers

# check_on <label> <server program>
check_on() {
  "$conda/bin/$2" --version
  IDEM_SERVER_PATH=$conda/bin check -L "^$1\$" -LE prove
}

need_conda mysql mysql-server=9 mysql-client=9
check_on mysql mysqld

need_conda redis redis-server=8
check_on redis redis-server

need_conda valkey valkey-server=9
ln -sf valkey-server "$conda/bin/redis-server"
ln -sf valkey-cli "$conda/bin/redis-cli"
check_on redis redis-server
