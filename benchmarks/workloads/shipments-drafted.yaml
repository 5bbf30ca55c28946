# As `tailrace init` drafts it from 1,000 records of shipments.py, without the comments.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - name: allow only these fields
    field_remover:
      keep:
        values:
          - shipment_id
          - booking_id
          - tracking_id
          - updated_at
          - stage
          - shipper.customer_id
          - shipper.contact_id
          - shipper.country
          - consignee.customer_id
          - consignee.contact_id
          - consignee.country
          - notified.customer_id
          - notified.contact_id
          - notified.country
          - payer.account_id
          - payer.contract_id
          - pickup.site_id
          - pickup.agent_id
          - pickup.lat
          - pickup.lon
          - pickup.wait_minutes
          - border.site_id
          - border.agent_id
          - border.lat
          - border.lon
          - border.wait_minutes
          - hub.site_id
          - hub.agent_id
          - hub.lat
          - hub.lon
          - hub.wait_minutes
          - delivery.site_id
          - delivery.agent_id
          - delivery.lat
          - delivery.lon
          - delivery.wait_minutes
          - carrier.carrier_id
          - carrier.driver_id
          - carrier.vehicle_id
          - carrier.trailer_id
          - carrier.tracker.device_id
          - carrier.tracker.lat
          - carrier.tracker.lon
          - carrier.tracker.celsius
          - cargo.container_id
          - cargo.seal_id
          - cargo.kilograms
          - cargo.pallets
          - cargo.hazardous
          - invoice.invoice_id
          - invoice.cents
          - invoice.currency
          - customs.declaration_id
          - customs.broker_id
  - name: hash ids and coarsen positions
    field_replacer:
      - {field: shipment_id, expression: pseudonym(_value)}
      - {field: booking_id, expression: pseudonym(_value)}
      - {field: tracking_id, expression: pseudonym(_value)}
      - {field: shipper.customer_id, expression: pseudonym(_value)}
      - {field: shipper.contact_id, expression: pseudonym(_value)}
      - {field: consignee.customer_id, expression: pseudonym(_value)}
      - {field: consignee.contact_id, expression: pseudonym(_value)}
      - {field: notified.customer_id, expression: pseudonym(_value)}
      - {field: notified.contact_id, expression: pseudonym(_value)}
      - {field: payer.account_id, expression: pseudonym(_value)}
      - {field: payer.contract_id, expression: pseudonym(_value)}
      - {field: pickup.site_id, expression: pseudonym(_value)}
      - {field: pickup.agent_id, expression: pseudonym(_value)}
      - {field: pickup.lat, expression: "bucket(_value, 0.1)"}
      - {field: pickup.lon, expression: "bucket(_value, 0.1)"}
      - {field: border.site_id, expression: pseudonym(_value)}
      - {field: border.agent_id, expression: pseudonym(_value)}
      - {field: border.lat, expression: "bucket(_value, 0.1)"}
      - {field: border.lon, expression: "bucket(_value, 0.1)"}
      - {field: hub.site_id, expression: pseudonym(_value)}
      - {field: hub.agent_id, expression: pseudonym(_value)}
      - {field: hub.lat, expression: "bucket(_value, 0.1)"}
      - {field: hub.lon, expression: "bucket(_value, 0.1)"}
      - {field: delivery.site_id, expression: pseudonym(_value)}
      - {field: delivery.agent_id, expression: pseudonym(_value)}
      - {field: delivery.lat, expression: "bucket(_value, 0.1)"}
      - {field: delivery.lon, expression: "bucket(_value, 0.1)"}
      - {field: carrier.carrier_id, expression: pseudonym(_value)}
      - {field: carrier.driver_id, expression: pseudonym(_value)}
      - {field: carrier.vehicle_id, expression: pseudonym(_value)}
      - {field: carrier.trailer_id, expression: pseudonym(_value)}
      - {field: carrier.tracker.device_id, expression: pseudonym(_value)}
      - {field: carrier.tracker.lat, expression: "bucket(_value, 0.1)"}
      - {field: carrier.tracker.lon, expression: "bucket(_value, 0.1)"}
      - {field: cargo.container_id, expression: pseudonym(_value)}
      - {field: cargo.seal_id, expression: pseudonym(_value)}
      - {field: invoice.invoice_id, expression: pseudonym(_value)}
      - {field: customs.declaration_id, expression: pseudonym(_value)}
      - {field: customs.broker_id, expression: pseudonym(_value)}
key: {expression: pseudonym(_kafka.key)}
headers: drop
outputs:
  - topic: ${TARGET:-clean}
