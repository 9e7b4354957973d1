# frozen_string_literal: true

# Publish and subscribe by topic: * stands for one word, and # for any number.

require 'bunny'

connection = Bunny.new(ENV.fetch('AMQP_URL', 'amqp://localhost')).start
channel = connection.create_channel
channel.confirm_select
logs = channel.topic('example.logs', auto_delete: true)

subscribers = ['*.error', 'billing.#', '#'].to_h do |pattern|
  [pattern, channel.queue('', exclusive: true).bind(logs, routing_key: pattern)]
end

%w[billing.error billing.card.declined search.error search.info].each do |topic|
  logs.publish("something about #{topic}", routing_key: topic)
end
raise 'the broker refused a message' unless channel.wait_for_confirms

subscribers.each do |pattern, queue|
  topics = Array.new(queue.message_count) { queue.pop.first.routing_key }
  puts "#{pattern} got #{topics.join(', ')}"
end

connection.close
