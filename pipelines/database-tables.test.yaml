cases:
  - name: a changed row leaves without its personal columns
    input:
      topic: db.shop.customers
      key: '{"id":1}'
      value:
        op: u
        before: {id: 1, full_name: Customer One, email: c1@example.org, country: "NO"}
        after:
          id: 1
          full_name: Customer One
          email: c1@example.org
          country: SE
          settings: '{"pin": "1111", "theme": "dark"}'
    outputs:
      - topic: clean.customers
        key: '{"id":1}'
        headers: {source: db.shop.customers}
        value: {id: 1, country: SE, settings: '{"theme":"dark"}'}

  - name: a deleted row is erased from its own table's topic
    input:
      topic: db.shop.orders
      key: '{"id":101}'
      value: {op: d, before: {id: 101}, after: null}
    outputs:
      - {topic: clean.orders, key: '{"id":101}', value: null}

  - name: a heartbeat is skipped
    input: {topic: db.shop.orders, value: {ts_ms: 1767225600000}}
    outputs: []

  - name: a truncate fails, since it does not say which rows to erase
    input:
      topic: db.shop.orders
      value: {op: t, before: null, after: null}
    error: TRUNCATED
