// PORT QUEUE BODY...: the program of test_languages.py, with amqp091-go.
package main

import (
	"fmt"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	port, queue, bodies := os.Args[1], os.Args[2], os.Args[3:]
	connection, err := amqp.Dial("amqp://127.0.0.1:" + port)
	check(err)
	channel, err := connection.Channel()
	check(err)
	check(channel.Confirm(false))
	confirms := channel.NotifyPublish(make(chan amqp.Confirmation, len(bodies)))
	for _, body := range bodies {
		message := amqp.Publishing{MessageId: body[:1], Body: []byte(body)}
		check(channel.Publish("", queue, false, false, message))
	}
	for range bodies {
		if !(<-confirms).Ack {
			log.Fatal("nacked")
		}
	}

	check(channel.Qos(1, 0, false))
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	check(err)
	for delivery := range deliveries {
		fmt.Println(string(delivery.Body))
		check(delivery.Ack(false))
		if string(delivery.Body) == bodies[len(bodies)-1] {
			break
		}
	}
	check(channel.Close())
	check(connection.Close())
}
