apiVersion: v2
name: tailrace
description: Reshape and anonymize Kafka streams from a YAML file, exactly once. One release runs one pipeline.
type: application
version: 0.3.0
appVersion: 0.3.0
keywords: [kafka, streaming, anonymization]
