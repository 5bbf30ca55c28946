import com.mongodb.client.MongoClients;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.bson.BsonArray;

/** Runs each line of its input, a JSON array of commands, in one transaction, and then prints a line. */
class MongoShell {
  public static void main(String[] arguments) throws Exception {
    try (var client = MongoClients.create(arguments[0])) {
      client.getDatabase("admin").runCommand(new org.bson.Document("replSetInitiate", new org.bson.Document()));
      while (!client.getDatabase("admin").runCommand(new org.bson.Document("hello", 1)).getBoolean("isWritablePrimary")) {
        Thread.sleep(100);
      }
      var input = new BufferedReader(new InputStreamReader(System.in));
      for (String line; (line = input.readLine()) != null; System.out.println()) {
        try (var session = client.startSession()) {
          session.startTransaction();
          for (var command : BsonArray.parse(line)) {
            client.getDatabase("shop").runCommand(session, command.asDocument());
          }
          session.commitTransaction();
        }
      }
    }
  }
}
