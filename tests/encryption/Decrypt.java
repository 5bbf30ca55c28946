import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Base64;
import java.util.HexFormat;
import javax.crypto.Cipher;
import javax.crypto.Mac;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * Decrypts as docs/encrypting.md describes, with nothing but the JDK. The arguments are the secret, the
 * subject, the key's message (its key, and its value in hex), and ciphertexts. It prints their plaintexts.
 *
 * <p>For a rewrapped key, the property `inherited` gives the message of its pseudonym key, as KEY=HEX. Under a
 * key service, the first argument is Vault's address, and `secret` gives the secret's message in that way.
 */
public class Decrypt {
    public static void main(String[] args) throws Exception {
        byte[] secret = args[0].getBytes(UTF_8), stored = HexFormat.of().parseHex(args[3]);
        if (System.getProperty("secret") != null) secret = fromVault(args[0], System.getProperty("secret").split("="));
        byte[] pseudonymKey = hkdf(secret, "tailrace subject pseudonym");
        if (System.getProperty("inherited") != null) {
            String[] message = System.getProperty("inherited").split("=");
            require(message[0].startsWith("pseudonyms/" + HexFormat.of().formatHex(stored, 1, 9) + "/"));
            byte[] value = HexFormat.of().parseHex(message[1]);
            pseudonymKey = decrypt(hkdf(secret, "tailrace key wrapping"), value, 9, message[0].getBytes(UTF_8));
        }
        byte[] pseudonym = hmac(pseudonymKey, args[1].getBytes(UTF_8));
        require(stored[0] == 1 && Arrays.equals(stored, 1, 9, hkdf(secret, "tailrace secret check"), 0, 8));
        byte[] key = decrypt(hkdf(secret, "tailrace key wrapping"), stored, 9, args[2].getBytes(UTF_8));

        for (String text : Arrays.copyOfRange(args, 4, args.length)) {
            byte[] data = Base64.getDecoder().decode(text);
            String name = HexFormat.of().formatHex(pseudonym, 0, 16) + "/" + HexFormat.of().formatHex(data, 1, 13);
            require(data[0] == 1 && name.equals(args[2]));
            int nonce = 15 + ByteBuffer.wrap(data).getChar(13);
            System.out.writeBytes(decrypt(key, data, nonce, Arrays.copyOf(data, nonce)));
            System.out.println();
        }
    }

    static byte[] fromVault(String address, String[] message) throws Exception {
        byte[] value = HexFormat.of().parseHex(message[1]);
        require(value[0] == 3 && message[0].equals("secret/" + HexFormat.of().formatHex(value, 1, 9)));
        String[] urlAndCiphertext = new String(value, 9, value.length - 9, UTF_8).split("\n", 2);
        String path = urlAndCiphertext[0].replaceFirst("hcvault://(.*)/(.*)", "/v1/$1/decrypt/$2");
        String context = Base64.getEncoder().encodeToString("tailrace".getBytes(UTF_8));
        String body = "{\"ciphertext\":\"%s\",\"context\":\"%s\"}".formatted(urlAndCiphertext[1], context);
        HttpRequest request = HttpRequest.newBuilder(URI.create(address + path))
            .header("X-Vault-Token", System.getenv("VAULT_TOKEN"))
            .POST(HttpRequest.BodyPublishers.ofString(body))
            .build();
        String answer = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body();
        return Base64.getDecoder().decode(answer.replaceFirst("(?s).*\"plaintext\":\"([^\"]*)\".*", "$1"));
    }

    static byte[] decrypt(byte[] key, byte[] data, int nonce, byte[] associated) throws Exception {
        Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding");
        cipher.init(Cipher.DECRYPT_MODE, new SecretKeySpec(key, "AES"), new GCMParameterSpec(128, data, nonce, 12));
        cipher.updateAAD(associated);
        return cipher.doFinal(data, nonce + 12, data.length - nonce - 12);
    }

    /** The first 32 bytes of HKDF-SHA256 without a salt. */
    static byte[] hkdf(byte[] secret, String info) throws Exception {
        return hmac(hmac(new byte[32], secret), (info + "\1").getBytes(UTF_8));
    }

    static byte[] hmac(byte[] key, byte[] data) throws Exception {
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(key, "HmacSHA256"));
        return mac.doFinal(data);
    }

    static void require(boolean holds) {
        if (!holds) throw new IllegalArgumentException("not as described");
    }
}
