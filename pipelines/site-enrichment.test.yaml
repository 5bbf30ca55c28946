cases:
  - name: a reading gets its site
    input:
      value: {site_id: 4}
    outputs:
      - topic: readings.enriched
        value: {site_id: 4, site: {city: Lyon, country: FR, altitude: 173}}

  - name: an unknown site fails the reading
    input:
      value: {site_id: 7}
    error: LOOKUP_MISSING
