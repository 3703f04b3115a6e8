"""A client file with only `write` and `read_all`. It runs on the sample's PostgreSQL image, which has the driver."""

import psycopg2


def _cursor(target):
    connection = psycopg2.connect(host=target.host, port=target.port, user=target.user, password=target.password)
    connection.autocommit = True
    cursor = connection.cursor()
    cursor.execute(f"create table if not exists {target.table} (id integer primary key)")
    return cursor


def write(target, number):
    target.connection = target.connection or _cursor(target)
    target.connection.execute(f"insert into {target.table} values ({number})")


def read_all(target):
    cursor = _cursor(target)
    cursor.execute(f"select id from {target.table}")
    return [number for (number,) in cursor.fetchall()]
