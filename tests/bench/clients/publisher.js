// publisher.js PORT QUEUE MILLISECONDS: the benchmark's usual load, from amqplib.
const amqp = require('amqplib');

const IN_FLIGHT = 1000;
const [port, queue, milliseconds] = process.argv.slice(2);

async function main() {
  const connection = await amqp.connect(`amqp://127.0.0.1:${port}`, { noDelay: true });
  const channel = await connection.createConfirmChannel();
  const start = performance.now();
  let sent = 0;
  let unique = 0;

  function publish() {
    const number = ++sent % 10 ? ++unique : Math.floor(unique / 2);
    const body = Buffer.alloc(256);
    body.writeUInt32BE(number, 4);
    return new Promise((resolve, reject) =>
      channel.sendToQueue(queue, body, { messageId: String(number).padStart(36, '0') },
        (error) => (error ? reject(error) : resolve())));
  }

  await Promise.all(Array.from({ length: IN_FLIGHT }, async () => {
    do await publish();
    while (performance.now() - start < Number(milliseconds));
  }));
  console.log(JSON.stringify({ sent, unique, seconds: (performance.now() - start) / 1000 }));
  await connection.close();
}

main();
