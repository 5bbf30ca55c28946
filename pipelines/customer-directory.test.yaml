hash_secret: correct-horse-battery-staple

cases:
  - name: a customer is listed under a pseudonym
    input:
      key: c-7
      value: {id: c-7, email: c7@example.org, plan: basic}
    outputs:
      - topic: customers.directory
        key: 8b94376d1b5d22d3bda31ae2479de31c
        value: {customer: 8b94376d1b5d22d3bda31ae2479de31c, plan: basic}

  - name: one who has asked to be forgotten gets a tombstone
    input:
      key: c-1042
      value: {id: c-1042, plan: basic}
    outputs:
      - {topic: customers.directory, key: f082d2a191cdb7e2941f92527bc61ce2, value: null}
