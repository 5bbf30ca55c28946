import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.*;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.*;

/** Takes the signed URLs that MSK takes, as long as they have not expired, and prints each. */
public class SignedUrlValidator implements AuthenticateCallbackHandler {
    record Token(String value, long lifetimeMs) implements OAuthBearerToken {
        public Set<String> scope() { return Set.of(); }
        public String principalName() { return "worker"; }
        public Long startTimeMs() { return null; }
    }

    public void handle(Callback[] callbacks) {
        if (!(callbacks[0] instanceof OAuthBearerValidatorCallback callback)) return;
        String url = new String(Base64.getUrlDecoder().decode(callback.tokenValue()), StandardCharsets.UTF_8);
        Map<String, String> query = new HashMap<>();
        for (String pair : url.split("\\?")[1].split("&")) query.put(pair.split("=")[0], pair.split("=")[1]);
        var format = DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmss'Z'").withZone(ZoneOffset.UTC);
        Instant signed = Instant.from(format.parse(query.get("X-Amz-Date")));
        Instant expiry = signed.plusSeconds(Long.parseLong(query.get("X-Amz-Expires")));
        if (expiry.isBefore(Instant.now())) {
            callback.error("invalid_token", null, null);
            return;
        }
        System.out.println("SIGNED " + query.get("X-Amz-Date") + " " + query.get("X-Amz-Credential"));
        callback.token(new Token(callback.tokenValue(), expiry.toEpochMilli()));
    }

    public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {}

    public void close() {}
}
