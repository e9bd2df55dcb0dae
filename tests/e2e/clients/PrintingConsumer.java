import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.DefaultConsumer;
import com.rabbitmq.client.Envelope;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CountDownLatch;

/** PORT QUEUE: prints each message's id and acks it, until one has the body "end". */
public class PrintingConsumer {
    public static void main(String[] args) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri("amqp://127.0.0.1:" + args[0]);
        Connection connection = factory.newConnection();
        Channel channel = connection.createChannel();
        CountDownLatch ended = new CountDownLatch(1);
        channel.basicConsume(args[1], false, new DefaultConsumer(channel) {
            @Override
            public void handleDelivery(String consumer, Envelope envelope,
                    AMQP.BasicProperties properties, byte[] body) throws IOException {
                channel.basicAck(envelope.getDeliveryTag(), false);
                if (new String(body, StandardCharsets.UTF_8).equals("end")) {
                    ended.countDown();
                } else {
                    System.out.println(properties.getMessageId());
                }
            }
        });
        ended.await();
        connection.close();
    }
}
