package waitqueue

// agenda is a container/heap of tickets, the next to wake first.
type agenda []*ticket

func (a *agenda) Len() int { return len(*a) }

func (a *agenda) Less(i, j int) bool { return (*a)[i].wakeAt < (*a)[j].wakeAt }

func (a *agenda) Swap(i, j int) {
	tickets := *a
	tickets[i], tickets[j] = tickets[j], tickets[i]
	tickets[i].position, tickets[j].position = i+1, j+1
}

func (a *agenda) Push(x any) {
	t, _ := x.(*ticket)
	*a = append(*a, t)
	t.position = len(*a)
}

func (a *agenda) Pop() any {
	last := len(*a) - 1
	t := (*a)[last]
	(*a)[last], *a = nil, (*a)[:last]
	t.position = 0
	return t
}
