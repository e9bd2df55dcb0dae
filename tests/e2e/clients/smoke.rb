# PORT QUEUE BODY...: the program of test_languages.py, with Bunny.
require 'bunny'

port, queue, *bodies = ARGV
connection = Bunny.new(host: '127.0.0.1', port: port.to_i).start
channel = connection.create_channel
channel.confirm_select
bodies.each { |body| channel.basic_publish(body, '', queue, message_id: body[0]) }
abort 'nacked' unless channel.wait_for_confirms

finished = Queue.new
channel.prefetch(1)
channel.queue(queue, passive: true).subscribe(manual_ack: true) do |delivery, _, body|
  puts body
  channel.ack(delivery.delivery_tag)
  finished << true if body == bodies.last
end
finished.pop
connection.close
