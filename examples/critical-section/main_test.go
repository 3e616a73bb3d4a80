package main

func Example() {
	main()
	// Output:
	// paid, leaving 70
	// paid, leaving 40
	// paid, leaving 10
	// declined
	// declined
}
