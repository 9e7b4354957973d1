<?php

// What php-amqplib programs rely on: AMQPLAIN, batches, confirm and return
// handlers, polling with basic.get, and quorum queues that give up on a job.

declare(strict_types=1);

use PhpAmqpLib\Connection\AMQPStreamConnection;
use PhpAmqpLib\Exception\AMQPProtocolChannelException;
use PhpAmqpLib\Message\AMQPMessage;
use PhpAmqpLib\Wire\AMQPTable;

require 'PhpAmqpLib/autoload.php';

$expect = function (string $what, mixed $got, mixed $want): void {
    if ($got !== $want) {
        throw new RuntimeException(sprintf('%s: got %s, want %s', $what, json_encode($got), json_encode($want)));
    }
    echo "ok $what\n";
};

$url = array_map(fn (string|int $part): string => rawurldecode((string) $part), parse_url(getenv('AMQP_URL')));
$connection = new AMQPStreamConnection($url['host'], $url['port'], $url['user'], $url['pass'], substr($url['path'], 1));
$channel = $connection->channel();
[$inbox] = $channel->queue_declare(exclusive: true);

$confirmed = 0;
$returned = [];
$channel->confirm_select();
$channel->set_ack_handler(function () use (&$confirmed): void {
    $confirmed++;
});
$channel->set_return_listener(function (int $code, string $text) use (&$returned): void {
    $returned[] = "$code $text";
});
$bodies = array_map(fn (int $number): string => "line $number", range(1, 100));
foreach ($bodies as $body) {
    $channel->basic_publish(new AMQPMessage($body), '', $inbox, true);
}
$channel->basic_publish(new AMQPMessage('lost'), 'amq.direct', $inbox, true);
$channel->wait_for_pending_acks_returns(30);
$expect('every publish is confirmed', $confirmed, 101);
$expect('the unroutable one is returned', $returned, ['312 NO_ROUTE']);
$expect('purge counts the rest', $channel->queue_purge($inbox), 100);

$batch = $connection->channel();
foreach ($bodies as $body) {
    $batch->batch_basic_publish(new AMQPMessage($body), '', $inbox);
}
$batch->publish_batch();
$polled = array_map(fn (): AMQPMessage => $batch->basic_get($inbox), $bodies);
$expect('a batch keeps its order', array_column($polled, 'body'), $bodies);
end($polled)->ack(true);
$batch->close();
$expect('one ack settles the batch', $channel->basic_get($inbox), null);

$jobs = uniqid('interop.');
$channel->queue_declare($jobs, durable: true, auto_delete: false, arguments: new AMQPTable([
    'x-queue-type' => 'quorum',
    'x-delivery-limit' => 2,
    'x-dead-letter-exchange' => '',
    'x-dead-letter-routing-key' => $inbox,
]));
$counts = [];
$reason = null;
$headers = fn (AMQPMessage $message): array => $message->get('application_headers')->getNativeData();
$channel->basic_consume($jobs, callback: function (AMQPMessage $job) use (&$counts, $headers): void {
    $counts[] = $headers($job)['x-delivery-count'] ?? 0;
    $job->reject(true);
});
$channel->basic_consume($inbox, no_ack: true, callback: function (AMQPMessage $dead) use (&$reason, $headers): void {
    $reason = $headers($dead)['x-first-death-reason'];
});
$channel->basic_publish(new AMQPMessage('poison', ['application_headers' => new AMQPTable(['id' => 1])]), '', $jobs);
while ($reason === null) {
    $channel->wait(timeout: 30);
}
$expect('a quorum queue counts deliveries', $counts, [0, 1, 2]);
$expect('and dead-letters at the limit', $reason, 'delivery_limit');

$code = null;
try {
    $connection->channel()->queue_declare($jobs, durable: true, auto_delete: false);
} catch (AMQPProtocolChannelException $error) {
    $code = $error->getCode();
}
$expect('a redeclare without the arguments fails', $code, 406);

$channel->queue_delete($jobs);
$connection->close();
