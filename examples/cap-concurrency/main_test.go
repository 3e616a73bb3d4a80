package main

func Example() {
	main()
	// Output:
	// 8 exports, 0 over the budget
}
