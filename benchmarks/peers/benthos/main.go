// Benthos, the engine from which Bento was forked. Its module has no Kafka input or output, so these two
// stand in for Bento's kafka_franz, on the same client. They deliver at least once, a batch at a time.
package main

import (
	"context"
	"os"
	"time"

	_ "github.com/redpanda-data/benthos/v4/public/components/io"
	_ "github.com/redpanda-data/benthos/v4/public/components/pure"
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"
)

const batchRecords = 1000

type kafka struct {
	options []kgo.Opt
	client  *kgo.Client
}

func (k *kafka) Connect(context.Context) (err error) {
	k.client, err = kgo.NewClient(append(k.options, kgo.SeedBrokers(os.Getenv("TAILRACE_BOOTSTRAP_SERVERS")))...)
	return err
}

func (k *kafka) ReadBatch(ctx context.Context) (service.MessageBatch, service.AckFunc, error) {
	fetches := k.client.PollRecords(ctx, batchRecords)
	if err := fetches.Err(); err != nil {
		return nil, nil, err
	}
	records := fetches.Records()
	batch := make(service.MessageBatch, len(records))
	for i, record := range records {
		batch[i] = service.NewMessage(record.Value)
		batch[i].MetaSetMut("kafka_key", string(record.Key))
	}
	return batch, func(_ context.Context, err error) error {
		if err != nil {
			panic(err)
		}
		k.client.MarkCommitRecords(records...)
		return nil
	}, nil
}

func (k *kafka) WriteBatch(ctx context.Context, batch service.MessageBatch) error {
	records := make([]*kgo.Record, len(batch))
	for i, message := range batch {
		value, err := message.AsBytes()
		if err != nil {
			return err
		}
		key, _ := message.MetaGet("kafka_key")
		records[i] = &kgo.Record{Key: []byte(key), Value: value}
	}
	return k.client.ProduceSync(ctx, records...).FirstErr()
}

func (k *kafka) Close(context.Context) error {
	k.client.Close()
	return nil
}

func main() {
	input := &kafka{options: []kgo.Opt{
		kgo.ConsumeTopics(os.Getenv("SOURCE")),
		kgo.ConsumerGroup(os.Getenv("GROUP")),
		kgo.AutoCommitMarks(),
		kgo.AutoCommitInterval(time.Second),
		kgo.DisableClientMetrics(),
	}}
	output := &kafka{options: []kgo.Opt{
		kgo.DefaultProduceTopic(os.Getenv("TARGET")),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.ProducerLinger(0),
		kgo.DisableClientMetrics(),
	}}
	service.MustRegisterBatchInput("kafka", service.NewConfigSpec(),
		func(*service.ParsedConfig, *service.Resources) (service.BatchInput, error) {
			return input, nil
		})
	// One batch is written while the next is processed. More in flight would reorder the records.
	service.MustRegisterBatchOutput("kafka", service.NewConfigSpec(),
		func(*service.ParsedConfig, *service.Resources) (service.BatchOutput, service.BatchPolicy, int, error) {
			return output, service.BatchPolicy{}, 1, nil
		})
	service.RunCLI(context.Background())
}
