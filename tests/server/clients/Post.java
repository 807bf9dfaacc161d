import java.io.ByteArrayInputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.util.List;

/** Posts standard input to a URL with a length, in chunks, and with a length again. */
public class Post {
    public static void main(String[] arguments) throws Exception {
        var body = System.in.readAllBytes();
        var whole = BodyPublishers.ofByteArray(body);
        var chunked = BodyPublishers.ofInputStream(() -> new ByteArrayInputStream(body));
        var client = HttpClient.newHttpClient();
        for (var publisher : List.of(whole, chunked, whole)) {
            var request = HttpRequest.newBuilder(URI.create(arguments[0]))
                    .header("Authorization", "Bearer made-up")
                    .header("Content-Type", "application/json")
                    .POST(publisher)
                    .build();
            System.out.println(client.send(request, BodyHandlers.ofString()).statusCode());
        }
    }
}
