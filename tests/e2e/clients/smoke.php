<?php
// PORT QUEUE BODY...: the program of test_languages.py, with php-amqplib.
require 'PhpAmqpLib/autoload.php';

use PhpAmqpLib\Connection\AMQPStreamConnection;
use PhpAmqpLib\Message\AMQPMessage;

[, $port, $queue] = $argv;
$bodies = array_slice($argv, 3);

$connection = new AMQPStreamConnection('127.0.0.1', $port, 'guest', 'guest',
    connection_timeout: 30, read_write_timeout: 30);
$channel = $connection->channel();
$channel->confirm_select();
$channel->set_nack_handler(fn () => throw new Exception('nacked'));
foreach ($bodies as $body) {
    $channel->basic_publish(new AMQPMessage($body, ['message_id' => $body[0]]), '', $queue);
}
$channel->wait_for_pending_acks();

$last = null;
$channel->basic_qos(0, 1, false);
$channel->basic_consume($queue, callback: function ($message) use (&$last) {
    $last = $message->body;
    echo "$last\n";
    $message->ack();
});
while ($last !== end($bodies)) {
    $channel->wait();
}
$channel->close();
$connection->close();
