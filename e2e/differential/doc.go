// Package differential plays random scripts on RabbitMQ and on Leveret, and
// compares all that a client sees: replies and their texts, confirms, returns,
// messages with their properties, and every queue's length after each step.
//
// A script depends only on its seed. These variables change a run:
//
//	E2E_AMQP_URL          The reference, RabbitMQ 4.2.5. Without it the test is skipped.
//	E2E_DIFF_SEEDS        One seed, or a range such as 100-500.
//	E2E_DIFF_SUBJECT_URL  A broker to test in place of a new Leveret. Naming the
//	                      reference here shows whether the scripts are free of races.
//
// Scripts leave out whatever RabbitMQ decides by a race or by accident:
//
//   - Two queues that dead-letter into a third in the same step. See layout.
//   - A TTL of 0 in a quorum queue, where it is a timer of a millisecond.
//   - reject-publish in a quorum queue, which tells its publishers some time later.
//   - Dead letters from one quorum queue to another, which arrive as redelivered.
//   - Near a quorum queue, a transaction that settles and does anything else: the
//     order of its dead letters depends on how the log is batched.
//   - Deleting a queue that an open transaction has published to.
//   - Settling a delivery after its queue has been deleted and declared again, which
//     can settle another message in the new queue.
//   - An expiration of 0 with a priority. RabbitMQ misses that such a message has
//     overtaken the head of its queue, and delivers it late.
//   - A BCC key that is also another key of the message, which RabbitMQ then moves
//     or drops in x-death.
//   - The consumer count of a quorum queue in use, where each unacked get is one.
//   - Holding gets from a quorum queue with tags such as 9 and 10, which a closing
//     channel requeues in the order of their text.
//   - Consumers, whose deliveries race with the next step.
//
// They also leave out what Leveret accepts on purpose and RabbitMQ refuses, so
// no difference is excused.
package differential
