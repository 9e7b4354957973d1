#!/bin/sh
# A queue between two shell commands: each line is a message, and a message is
# acknowledged when the command that reads it succeeds.
set -eu

url=${AMQP_URL:-amqp://localhost}
queue=$(amqp-declare-queue --url "$url" --durable --queue example.lines)

printf '%s\n' one two three | amqp-publish --url "$url" --routing-key "$queue" --persistent --line-buffered
amqp-consume --url "$url" --queue "$queue" --count 2 --prefetch-count 1 tr '[:lower:]' '[:upper:]'
amqp-get --url "$url" --queue "$queue"

echo "left $(amqp-delete-queue --url "$url" --queue "$queue")"
