package main

func Example() {
	main()
	// Output:
	// gave up waiting for maintenance
	// printing the contract
	// printing the newsletter
}
