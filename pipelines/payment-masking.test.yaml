cases:
  - name: only the card's ending and the hour are left
    input:
      key: "4111111111111111"
      value:
        made_at: 2020-04-08T21:08:24.915Z
        amount: 12.34
        card_number: "4111111111111111"
        payer: {email: payer@example.org, country: FR}
    outputs:
      - topic: payments.masked
        key: null
        value: {made_at: "2020-04-08T21:00:00.000Z", amount: 12.34, payer: {country: FR}, card_ending: "1111"}
