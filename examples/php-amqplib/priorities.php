<?php

// A priority queue: urgent mail overtakes the backlog, and equals keep their order.

declare(strict_types=1);

use PhpAmqpLib\Connection\AMQPStreamConnection;
use PhpAmqpLib\Message\AMQPMessage;
use PhpAmqpLib\Wire\AMQPTable;

// With Composer, this is vendor/autoload.php.
require 'PhpAmqpLib/autoload.php';

$url = parse_url(getenv('AMQP_URL') ?: 'amqp://localhost');
$connection = new AMQPStreamConnection(
    $url['host'],
    $url['port'] ?? 5672,
    rawurldecode($url['user'] ?? 'guest'),
    rawurldecode($url['pass'] ?? 'guest'),
    rawurldecode(substr($url['path'] ?? '', 1)) ?: '/',
);
$channel = $connection->channel();
$queue = 'example.mail';
$channel->queue_declare($queue, durable: true, auto_delete: false, arguments: new AMQPTable(['x-max-priority' => 5]));

$outbox = ['newsletter' => 0, 'receipt' => 3, 'survey' => 0, 'password reset' => 5];
$channel->confirm_select();
foreach ($outbox as $subject => $priority) {
    $channel->basic_publish(new AMQPMessage($subject, ['priority' => $priority, 'delivery_mode' => 2]), '', $queue);
}
$channel->wait_for_pending_acks();

$unsent = count($outbox);
$channel->basic_qos(0, 1, false);
$channel->basic_consume($queue, callback: function (AMQPMessage $mail) use (&$unsent): void {
    echo "{$mail->get('priority')} {$mail->getBody()}\n";
    $mail->ack();
    $unsent--;
});
while ($unsent > 0) {
    $channel->wait();
}

$channel->queue_delete($queue);
$connection->close();
