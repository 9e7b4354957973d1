import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Delivery;
import com.rabbitmq.client.MessageProperties;
import com.rabbitmq.client.ShutdownSignalException;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.LinkedBlockingQueue;

/** Calls the Java client as Spring AMQP's admin, templates and listener containers do. */
public final class SpringCalls {
  private static final String DIRECT_REPLY_TO = "amq.rabbitmq.reply-to";
  private static final int PREFETCH = 250;
  private static final int PATIENCE_SECONDS = 30;

  private final String exchange = "interop." + UUID.randomUUID();
  private final String orders = exchange + ".orders";
  private final String failed = exchange + ".failed";
  private final Connection connection;
  private final Channel admin;

  private SpringCalls(Connection connection) throws IOException {
    this.connection = connection;
    this.admin = connection.createChannel();
  }

  /** Runs every check on one connection, which Spring would cache and share. */
  public static void main(String[] args) throws Exception {
    ConnectionFactory factory = new ConnectionFactory();
    factory.setUri(System.getenv("AMQP_URL"));
    factory.setAutomaticRecoveryEnabled(false);
    try (Connection connection = factory.newConnection("rabbitConnectionFactory#0")) {
      SpringCalls spring = new SpringCalls(connection);
      try {
        spring.adminDeclares();
        spring.templateSeesReturnsBeforeConfirms();
        spring.listenerPrefetchesAndAcksInBatches();
        spring.transactedListenerRollsBackAndCommits();
        spring.templateCallsOverDirectReplyTo();
        spring.exclusiveListenerKeepsOthersOut();
      } finally {
        spring.removeTopology();
      }
    }
  }

  private void adminDeclares() throws Exception {
    expectClose(404, 50, 10, "NOT_FOUND", () -> open().queueDeclarePassive(orders));
    // The admin declares everything again on each new connection.
    for (int round = 0; round < 2; round++) {
      admin.exchangeDeclare(exchange, "direct", true, false, false, Map.of());
      admin.queueDeclare(failed, true, false, false, Map.of());
      Map<String, Object> deadLetters =
          Map.of("x-dead-letter-exchange", "", "x-dead-letter-routing-key", failed);
      admin.queueDeclare(orders, true, false, false, deadLetters);
      admin.queueBind(orders, exchange, "order", Map.of());
    }
    String anonymous = "spring.gen-" + UUID.randomUUID();
    admin.queueDeclare(
        anonymous, false, true, true, Map.of("x-queue-leader-locator", "client-local"));
    Callable<?> withoutArguments = () -> open().queueDeclare(orders, true, false, false, null);
    expectClose(406, 50, 10, "inequivalent arg", withoutArguments);
  }

  private void templateSeesReturnsBeforeConfirms() throws Exception {
    BlockingQueue<String> notices = new LinkedBlockingQueue<>();
    Channel template = open();
    template.confirmSelect();
    template.addConfirmListener(
        (tag, multiple) -> notices.add("ack " + tag), (tag, multiple) -> notices.add("nack"));
    template.addReturnListener(
        back -> notices.add(back.getReplyText() + " " + back.getProperties().getHeaders()));
    Map<String, Object> correlation = Map.of("spring_returned_message_correlation", "c1");
    AMQP.BasicProperties properties = persistent().headers(correlation).build();

    template.basicPublish(exchange, "unbound", true, properties, new byte[0]);
    expect("NO_ROUTE " + correlation, next(notices));
    expect("ack 1", next(notices));
    template.basicPublish(exchange, "order", true, properties, new byte[0]);
    expect("ack 2", next(notices));
    expect(1, admin.queuePurge(orders).getMessageCount());

    template.addShutdownListener(
        cause -> notices.add("closed " + ((AMQP.Channel.Close) cause.getReason()).getReplyCode()));
    template.basicPublish(exchange + ".missing", "order", true, properties, new byte[0]);
    expect("closed 404", next(notices));
  }

  private void listenerPrefetchesAndAcksInBatches() throws Exception {
    int total = 2 * PREFETCH;
    sendOrders(total);
    Channel channel = open();
    BlockingQueue<Delivery> deliveries = listen(channel);
    for (int number = 0; number < total; number++) {
      Delivery order = next(deliveries);
      expect("order " + number, text(order.getBody()));
      if (number == PREFETCH - 1) {
        expect(total - PREFETCH, channel.queueDeclarePassive(orders).getMessageCount());
        channel.basicAck(tag(order), true);
      }
    }
    // A container that stops cancels first, and gives back what it has not handled.
    channel.basicCancel("listener");
    channel.basicRecover(true);
    expect(PREFETCH, channel.queuePurge(orders).getMessageCount());
    channel.close();
  }

  private void transactedListenerRollsBackAndCommits() throws Exception {
    Channel observer = open();
    String invoices = observer.queueDeclare().getQueue();
    sendOrders(2);
    Channel channel = open();
    channel.txSelect();
    BlockingQueue<Delivery> deliveries = listen(channel);
    Delivery first = next(deliveries);
    final Delivery second = next(deliveries);

    // When a listener throws, the container rolls back, rejects, and commits the reject.
    channel.basicPublish("", invoices, null, bytes("abandoned"));
    channel.txRollback();
    channel.basicNack(tag(first), true, true);
    channel.txCommit();
    Delivery again = next(deliveries);
    expect("order 0", text(again.getBody()));
    expect(true, again.getEnvelope().isRedeliver());

    channel.basicPublish("", invoices, null, bytes("invoice 0"));
    channel.basicAck(tag(again), false);
    channel.basicReject(tag(second), false);
    expect(0L, channel.messageCount(invoices));
    channel.txCommit();
    channel.close();

    expect("invoice 0", text(next(consume(observer, invoices)).getBody()));
    Delivery dead = next(consume(observer, failed));
    expect("order 1", text(dead.getBody()));
    List<?> deaths = (List<?>) dead.getProperties().getHeaders().get("x-death");
    expect(1L, ((Map<?, ?>) deaths.get(0)).get("count"));
    expect(0L, observer.messageCount(orders));
    observer.close();
  }

  private void templateCallsOverDirectReplyTo() throws Exception {
    Channel server = open();
    BlockingQueue<Delivery> requests = listen(server);
    Channel template = open();
    template.queueDeclarePassive(DIRECT_REPLY_TO);
    BlockingQueue<Delivery> replies = consume(template, DIRECT_REPLY_TO);
    for (String id : List.of("1", "2", "3")) {
      AMQP.BasicProperties call = persistent().correlationId(id).replyTo(DIRECT_REPLY_TO).build();
      template.basicPublish(exchange, "order", call, bytes("ping " + id));

      Delivery request = next(requests);
      AMQP.BasicProperties asked = request.getProperties();
      expect(true, asked.getReplyTo().startsWith(DIRECT_REPLY_TO + "."));
      AMQP.BasicProperties answer = persistent().correlationId(asked.getCorrelationId()).build();
      server.basicPublish("", asked.getReplyTo(), answer, bytes("re: " + text(request.getBody())));
      server.basicAck(tag(request), false);

      Delivery reply = next(replies);
      expect(id, reply.getProperties().getCorrelationId());
      expect("re: ping " + id, text(reply.getBody()));
    }
    template.close();
    server.close();
  }

  private void exclusiveListenerKeepsOthersOut() throws Exception {
    BlockingQueue<String> cancelled = new LinkedBlockingQueue<>();
    open().basicConsume(
        orders, false, "owner", false, true, Map.of(), (tag, order) -> {}, cancelled::add);
    // Spring recognises this refusal by its ids and by the word in its text.
    expectClose(403, 60, 20, "exclusive", () -> listen(open()));
    admin.queueDelete(orders);
    expect("owner", next(cancelled));
  }

  private void removeTopology() throws IOException {
    Channel channel = open();
    channel.queueDelete(orders);
    channel.queueDelete(failed);
    channel.exchangeDelete(exchange);
  }

  private Channel open() throws IOException {
    return connection.createChannel();
  }

  private void sendOrders(int count) throws Exception {
    try (Channel template = open()) {
      template.confirmSelect();
      for (int number = 0; number < count; number++) {
        template.basicPublish(exchange, "order", persistent().build(), bytes("order " + number));
      }
      template.waitForConfirmsOrDie(SECONDS.toMillis(PATIENCE_SECONDS));
    }
  }

  /** Starts consuming orders as a listener container does. */
  private BlockingQueue<Delivery> listen(Channel channel) throws IOException {
    BlockingQueue<Delivery> inbox = new LinkedBlockingQueue<>();
    channel.queueDeclarePassive(orders);
    channel.basicQos(PREFETCH, false);
    channel.basicConsume(
        orders, false, "listener", false, false, Map.of(), (tag, d) -> inbox.add(d), tag -> {});
    return inbox;
  }

  private static BlockingQueue<Delivery> consume(Channel channel, String queue) throws IOException {
    BlockingQueue<Delivery> inbox = new LinkedBlockingQueue<>();
    channel.basicConsume(queue, true, (tag, delivery) -> inbox.add(delivery), tag -> {});
    return inbox;
  }

  private static AMQP.BasicProperties.Builder persistent() {
    return MessageProperties.PERSISTENT_TEXT_PLAIN.builder().contentEncoding("UTF-8");
  }

  private static <T> T next(BlockingQueue<T> inbox) throws InterruptedException {
    return Objects.requireNonNull(inbox.poll(PATIENCE_SECONDS, SECONDS), "nothing arrived");
  }

  private static long tag(Delivery delivery) {
    return delivery.getEnvelope().getDeliveryTag();
  }

  private static byte[] bytes(String text) {
    return text.getBytes(UTF_8);
  }

  private static String text(byte[] body) {
    return new String(body, UTF_8);
  }

  private static void expect(Object want, Object got) {
    if (!want.equals(got)) {
      throw new AssertionError("got " + got + ", want " + want);
    }
  }

  private static void expectClose(
      int code, int classId, int methodId, String words, Callable<?> call) throws Exception {
    try {
      call.call();
    } catch (IOException error) {
      var close = (AMQP.Channel.Close) ((ShutdownSignalException) error.getCause()).getReason();
      expect(
          List.of(code, classId, methodId),
          List.of(close.getReplyCode(), close.getClassId(), close.getMethodId()));
      if (close.getReplyText().contains(words)) {
        return;
      }
      throw error;
    }
    throw new AssertionError("the channel stayed open, want " + code);
  }
}
