import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Delivery;
import com.rabbitmq.client.MessageProperties;
import com.rabbitmq.client.Recoverable;
import com.rabbitmq.client.RecoveryListener;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;

/** The Java client's automatic recovery restores its topology and consumers, and loses no job. */
public final class Recovery implements RecoveryListener {
  private static final int JOBS = 20;
  private static final int PREFETCH = 5;
  private static final int PATIENCE_SECONDS = 30;

  private final String name = "interop." + UUID.randomUUID();
  private final BlockingQueue<Delivery> jobs = new LinkedBlockingQueue<>();
  private final BlockingQueue<Delivery> events = new LinkedBlockingQueue<>();
  private final CountDownLatch recovered = new CountDownLatch(1);

  /** Asks to be interrupted while it holds unacknowledged jobs. */
  public static void main(String[] args) throws Exception {
    ConnectionFactory factory = new ConnectionFactory();
    factory.setUri(System.getenv("AMQP_URL"));
    factory.setAutomaticRecoveryEnabled(true);
    factory.setNetworkRecoveryInterval(500);
    try (Connection connection = factory.newConnection()) {
      Recovery recovery = new Recovery();
      ((Recoverable) connection).addRecoveryListener(recovery);
      Channel channel = connection.createChannel();
      recovery.prepare(channel);
      System.out.println("interrupt me");
      recovery.resume(channel);
    }
  }

  @Override
  public void handleRecoveryStarted(Recoverable connection) {}

  @Override
  public void handleRecovery(Recoverable connection) {
    recovered.countDown();
  }

  private void prepare(Channel channel) throws Exception {
    channel.basicQos(PREFETCH);
    channel.confirmSelect();
    channel.exchangeDeclare(name, "topic");
    channel.queueDeclare(name, true, false, false, null);
    channel.queueBind(name, name, "job.*");
    channel.basicConsume(name, false, (tag, job) -> jobs.add(job), tag -> {});
    String listener = channel.queueDeclare().getQueue();
    channel.queueBind(listener, name, "event.#");
    channel.basicConsume(listener, true, (tag, event) -> events.add(event), tag -> {});

    for (int number = 0; number < JOBS; number++) {
      publish(channel, "job.new", String.valueOf(number));
    }
    for (int held = 0; held < PREFETCH; held++) {
      next(jobs);
    }
  }

  private void resume(Channel channel) throws Exception {
    check(recovered.await(PATIENCE_SECONDS, SECONDS), "the connection did not recover");
    for (int number = 0; number < JOBS; number++) {
      Delivery job = next(jobs);
      check(text(job).equals(String.valueOf(number)), "got job " + text(job) + ", not " + number);
      check(
          job.getEnvelope().isRedeliver() || number >= PREFETCH,
          "job " + number + " is not marked redelivered");
      channel.basicAck(job.getEnvelope().getDeliveryTag(), false);
    }
    publish(channel, "event.recovered", "back");
    check(text(next(events)).equals("back"), "the event changed");
    check(channel.queueDelete(name).getMessageCount() == 0, "jobs are left over");
    channel.exchangeDelete(name);
  }

  private void publish(Channel channel, String key, String text) throws Exception {
    channel.basicPublish(name, key, MessageProperties.PERSISTENT_BASIC, text.getBytes(UTF_8));
    channel.waitForConfirmsOrDie(SECONDS.toMillis(PATIENCE_SECONDS));
  }

  private static Delivery next(BlockingQueue<Delivery> deliveries) throws InterruptedException {
    return Objects.requireNonNull(deliveries.poll(PATIENCE_SECONDS, SECONDS), "nothing arrived");
  }

  private static String text(Delivery delivery) {
    return new String(delivery.getBody(), UTF_8);
  }

  private static void check(boolean condition, String failure) {
    if (!condition) {
      throw new AssertionError(failure);
    }
  }
}
