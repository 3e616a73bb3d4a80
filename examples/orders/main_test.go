package main

func Example() {
	main()
	// Output:
	// one customer is told: sold out
	// one customer is told: sold out
	// the paused holder is fenced off: true
	// confirming an order for a kettle
	// confirming an order for a kettle
	// confirming an order for a kettle
}
