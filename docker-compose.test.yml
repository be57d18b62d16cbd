# Throwaway servers for machines that have Docker and no database programs.
# "make test" starts each service on its own, with a random password and the
# flags in internal/dbtest/provision/flavor.go. Docker picks the host ports.
services:
  postgres:
    image: postgres:15
    command: postgres ${HOUSEKEEP_TEST_FLAGS:-}
    environment:
      POSTGRES_USER: root
      POSTGRES_PASSWORD: ${HOUSEKEEP_TEST_PASSWORD:-housekeep}
      POSTGRES_INITDB_ARGS: --no-locale --encoding=UTF8
    shm_size: 512mb
    ports:
      - "127.0.0.1::5432"

  mariadb:
    image: mariadb:10.11
    command: mariadbd ${HOUSEKEEP_TEST_FLAGS:-}
    environment:
      MARIADB_ROOT_PASSWORD: ${HOUSEKEEP_TEST_PASSWORD:-housekeep}
      MARIADB_INITDB_SKIP_TZINFO: "1"
    ports:
      - "127.0.0.1::3306"
