import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.GetResponse;
import com.rabbitmq.client.MessageProperties;
import java.io.IOException;

/** Turns an order into an invoice: the publish and the ack take effect only on commit. */
public final class Transactions {
  private static final String ORDERS = "example.orders";
  private static final String INVOICES = "example.invoices";

  private Transactions() {}

  /** Rolls the work back once, then commits it. */
  public static void main(String[] args) throws Exception {
    ConnectionFactory factory = new ConnectionFactory();
    factory.setUri(System.getenv().getOrDefault("AMQP_URL", "amqp://localhost"));
    try (Connection connection = factory.newConnection()) {
      Channel channel = connection.createChannel();
      channel.queueDeclare(ORDERS, true, false, false, null);
      channel.queueDeclare(INVOICES, true, false, false, null);
      channel.txSelect();
      send(channel, ORDERS, "order 17");
      channel.txCommit();

      GetResponse order = channel.basicGet(ORDERS, false);
      invoice(channel, order);
      channel.txRollback();
      System.out.println("invoices after rollback: " + channel.messageCount(INVOICES));

      // The rollback undid the ack too, so this channel still holds the order.
      invoice(channel, order);
      channel.txCommit();
      System.out.println("invoices after commit: " + channel.messageCount(INVOICES));
      System.out.println(new String(channel.basicGet(INVOICES, true).getBody(), UTF_8));

      channel.queueDelete(ORDERS);
      channel.queueDelete(INVOICES);
    }
  }

  private static void invoice(Channel channel, GetResponse order) throws IOException {
    send(channel, INVOICES, "invoice for " + new String(order.getBody(), UTF_8));
    channel.basicAck(order.getEnvelope().getDeliveryTag(), false);
  }

  private static void send(Channel channel, String queue, String text) throws IOException {
    channel.basicPublish("", queue, MessageProperties.PERSISTENT_TEXT_PLAIN, text.getBytes(UTF_8));
  }
}
