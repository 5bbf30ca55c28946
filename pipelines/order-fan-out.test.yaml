cases:
  - name: an order goes to its region, and to analytics without its customer
    input:
      key: order-1
      value: {id: 1, total: 1200, customer: {name: Customer 7, countryCode: NO}, lines: [{sku: A, qty: 2}]}
    outputs:
      - topic: orders.europe
        key: order-1
        value:
          {id: 1, total: 1200, customer: {name: Customer 7}, lines: [{sku: A, qty: 2}], country: NO, size: large}
      - topic: orders.analytics
        key: null
        value: {total: 1200, lines: [{sku: A}], country: NO, size: large}

  - name: an order without a country is not lost
    input:
      value: {id: 2, total: 5}
    outputs:
      - {topic: orders.elsewhere, value: {id: 2, total: 5, size: regular}}
      - {topic: orders.analytics, value: {total: 5, size: regular}}

  - name: a test order goes nowhere
    input:
      value: {id: 3, is_test: true}
    outputs: []
