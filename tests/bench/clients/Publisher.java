import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import java.nio.ByteBuffer;
import java.util.UUID;

/** Publisher PORT QUEUE MILLISECONDS: the benchmark's usual load, from amqp-client. */
public class Publisher {
    static final int IN_FLIGHT = 1000;

    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setHost("127.0.0.1");
        factory.setPort(Integer.parseInt(arguments[0]));
        try (Connection connection = factory.newConnection()) {
            Channel channel = connection.createChannel();
            channel.confirmSelect();
            long start = System.nanoTime(), sent = 0, unique = 0;
            do {
                for (int i = 0; i < IN_FLIGHT; i++) {
                    long number = ++sent % 10 != 0 ? ++unique : unique / 2;
                    String id = new UUID(0, number).toString();
                    channel.basicPublish("", arguments[1],
                            new AMQP.BasicProperties.Builder().messageId(id).build(),
                            ByteBuffer.allocate(256).putLong(number).array());
                }
                channel.waitForConfirmsOrDie(60_000);
            } while (System.nanoTime() - start < Long.parseLong(arguments[2]) * 1_000_000);
            System.out.println("{\"sent\": " + sent + ", \"unique\": " + unique
                    + ", \"seconds\": " + (System.nanoTime() - start) / 1e9 + "}");
        }
    }
}
