package main

func Example() {
	main()
	// Output:
	// mutex.granted release-1
	// mutex.released release-1
	// mutex.granted release-2
	// mutex.expired release-2
}
