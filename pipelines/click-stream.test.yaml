hash_secret: a secret for the test cases only

cases:
  - name: a click gains a plan, a country and a browser, and loses its address
    input:
      key: u-1
      value:
        user_id: u-1
        page: /pricing
        ip: 192.0.2.200
        user_agent: "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
    outputs:
      - topic: clicks.enriched
        key: 82caa8b303c12e7bd2c48e71487d8e03
        value:
          user_id: 82caa8b303c12e7bd2c48e71487d8e03
          page: /pricing
          customer: {plan: business}
          geo: {country: BE}
          browser: Firefox

  - name: a visitor who is not logged in still gets a country
    input:
      value: {page: /, ip: "2001:db8::7"}
    outputs:
      - topic: clicks.enriched
        value: {page: /, geo: {country: JP}, browser: null}
