def test_copy(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, [b'{"n":1}', b'{"n":2}'])
    print(workers.catch_up(workers.pipeline(source, target)).stderr)
    assert kafka.records(target) == [{"n": 1}, {"n": 2}]
