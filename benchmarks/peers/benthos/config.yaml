http: {enabled: false}
metrics: {none: {}}
input: {kafka: {}}
pipeline:
  threads: 1
  processors:
    - mutation: from "${JOB}"
output: {kafka: {}}
