# frozen_string_literal: true

# Bunny's automatic recovery restores its topology and consumers, and loses no job.

require 'bunny'
require 'securerandom'

JOBS = 20
PREFETCH = 5

name = "interop.#{SecureRandom.hex}"
jobs = Queue.new
events = Queue.new
recovered = Queue.new

connection = Bunny.new(
  ENV.fetch('AMQP_URL'),
  network_recovery_interval: 0.5, recovery_completed: -> { recovered << true }, log_file: $stderr
).start
channel = connection.create_channel
channel.prefetch(PREFETCH)
channel.confirm_select
exchange = channel.topic(name)
work = channel.queue(name, durable: true).bind(exchange, routing_key: 'job.*')
work.subscribe(manual_ack: true) { |delivery, _, body| jobs << [delivery, body] }
listener = channel.queue('', exclusive: true).bind(exchange, routing_key: 'event.#')
listener.subscribe { |_, _, body| events << body }

JOBS.times { |number| exchange.publish(number.to_s, routing_key: 'job.new', persistent: true) }
raise 'a job was refused' unless channel.wait_for_confirms

PREFETCH.times { jobs.pop }

puts 'interrupt me'
$stdout.flush
recovered.pop

JOBS.times do |number|
  delivery, body = jobs.pop
  raise "got job #{body}, not #{number}" unless body == number.to_s
  raise "job #{number} is not marked redelivered" unless delivery.redelivered? || number >= PREFETCH

  channel.ack(delivery.delivery_tag)
end
exchange.publish('back', routing_key: 'event.recovered')
raise 'the event was refused' unless channel.wait_for_confirms
raise 'the event changed' unless events.pop == 'back'

work.delete
exchange.delete
connection.close
