import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import java.nio.charset.StandardCharsets;
import java.util.UUID;

/** PORT QUEUE COUNT: sends each of COUNT messages twice, with no confirms, and prints the ids. */
public class TwiceProducer {
    public static void main(String[] args) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri("amqp://127.0.0.1:" + args[0]);
        Connection connection = factory.newConnection();
        Channel channel = connection.createChannel();
        channel.queueDeclare(args[1], true, false, false, null);
        for (int i = 0; i < Integer.parseInt(args[2]); i++) {
            String id = UUID.randomUUID().toString();
            AMQP.BasicProperties properties = new AMQP.BasicProperties.Builder().messageId(id).build();
            byte[] body = ("message " + i).getBytes(StandardCharsets.UTF_8);
            channel.basicPublish("", args[1], properties, body);
            channel.basicPublish("", args[1], properties, body);
            System.out.println(id);
        }
        channel.close();
        connection.close();
    }
}
