// PORT: publishes each "QUEUE ID" line of standard input without waiting, and prints "LINE ack" or
// "LINE nack" for each confirm. The body is the line's number, and the id "-" stands for none.
const fs = require('node:fs');
const amqp = require('amqplib');

async function main([port]) {
  const connection = await amqp.connect(`amqp://127.0.0.1:${port}`);
  const channel = await connection.createConfirmChannel();
  const lines = fs.readFileSync(0, 'utf8').trim().split('\n');
  await Promise.all(lines.map((line, index) => new Promise((resolve) => {
    const [queue, id] = line.split(' ');
    const options = { persistent: true, messageId: id === '-' ? undefined : id };
    channel.sendToQueue(queue, Buffer.from(`${index + 1}`), options, (error) => {
      console.log(`${index + 1} ${error ? 'nack' : 'ack'}`);
      resolve();
    });
  })));
  await connection.close();
}

main(process.argv.slice(2));
