import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses a new topic that states a setting which MSK Serverless keeps to itself. */
public class FixedSettingsPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        if (request.topic().startsWith("__")) return;
        for (String name : Set.of("max.compaction.lag.ms", "min.insync.replicas"))
            if (request.configs().containsKey(name)) throw new PolicyViolationException(name + " cannot be set");
    }

    public void configure(Map<String, ?> configs) {}

    public void close() {}
}
